package main

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

var (
	eksToken = regexp.MustCompile(`k8s-aws-v1\.([\w-]+)`)
	amzDate  = regexp.MustCompile(`\d{8}T\d{6}Z`)
)

// cmdAge makes approved.tfplan look as if it had been made earlier: age DURATION. It moves the
// plan's timestamp and the date in each EKS token, for providers that read the real clock.
func cmdAge(ts *testscript.TestScript, _ bool, args []string) {
	by, err := time.ParseDuration(args[0])
	ts.Check(err)
	file := []byte(ts.ReadFile("approved.tfplan"))
	plan, err := planfile.Parse(file)
	ts.Check(err)
	reader, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	ts.Check(err)
	var aged bytes.Buffer
	writer := zip.NewWriter(&aged)
	for _, member := range reader.File {
		opened, err := member.Open()
		ts.Check(err)
		content, err := io.ReadAll(opened)
		ts.Check(err)
		// Each replacement is as long as what it replaces, so the protobuf stays whole.
		content = bytes.ReplaceAll(content, []byte(plan.Created.Format(time.RFC3339)), []byte(plan.Created.Add(-by).Format(time.RFC3339)))
		content = eksToken.ReplaceAllFunc(content, func(token []byte) []byte {
			signed, err := base64.RawURLEncoding.DecodeString(string(eksToken.FindSubmatch(token)[1]))
			ts.Check(err)
			signed = amzDate.ReplaceAll(signed, []byte(plan.Created.Add(-by).Format("20060102T150405Z")))
			return []byte("k8s-aws-v1." + base64.RawURLEncoding.EncodeToString(signed))
		})
		to, err := writer.CreateHeader(&zip.FileHeader{Name: member.Name, Modified: member.Modified.Add(-by)})
		ts.Check(err)
		_, err = to.Write(content)
		ts.Check(err)
	}
	ts.Check(writer.Close())
	ts.Check(os.WriteFile(ts.MkAbs("approved.tfplan"), aged.Bytes(), 0o644))
}
