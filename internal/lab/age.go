package lab

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var (
	eksToken    = regexp.MustCompile(`k8s-aws-v1\.[\w-]+`)
	signingDate = regexp.MustCompile(`\d{8}T\d{6}Z`)
	timestamp   = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
)

// AgePlan makes a plan file look as if it had been made earlier. It moves the times that were recorded
// while planning and the date in each EKS token, and is for providers that read the real clock.
func AgePlan(path string, by time.Duration) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	plan, err := planfile.Parse(file)
	if err != nil {
		return err
	}
	made, now := plan.Created.Add(-by), time.Now()
	// Each replacement is as long as what it replaces, so the protobuf stays whole.
	age := func(content []byte) []byte {
		content = timestamp.ReplaceAllFunc(content, func(text []byte) []byte {
			// A data source may record its own time, such as a lease's start, some seconds after the plan's.
			recorded, err := time.Parse(time.RFC3339, string(text))
			if err != nil || recorded.Before(plan.Created) || recorded.After(now) {
				return text
			}
			return []byte(recorded.Add(-by).Format(time.RFC3339))
		})
		return eksToken.ReplaceAllFunc(content, func(token []byte) []byte {
			signed, _ := base64.RawURLEncoding.DecodeString(string(token[len(tokenPrefix):]))
			return []byte(tokenPrefix + base64.RawURLEncoding.EncodeToString(signingDate.ReplaceAll(signed, []byte(made.Format(amzDate)))))
		})
	}
	reader, _ := zip.NewReader(bytes.NewReader(file), int64(len(file))) // Parse has read it
	var aged bytes.Buffer
	writer := zip.NewWriter(&aged)
	for _, member := range reader.File {
		from, openErr := member.Open()
		to, createErr := writer.CreateHeader(&zip.FileHeader{Name: member.Name, Method: zip.Deflate, Modified: member.Modified.Add(-by)})
		if err := errors.Join(openErr, createErr); err != nil {
			return err
		}
		content, readErr := io.ReadAll(from)
		_, writeErr := to.Write(age(content))
		err = errors.Join(err, readErr, writeErr)
	}
	if err = errors.Join(err, writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, aged.Bytes(), 0o644)
}
