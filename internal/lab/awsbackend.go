package lab

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// AWSBackend is as much of S3, DynamoDB and STS as the s3 backend uses, so that the real
// backend words its errors. It keeps everything in a directory, where a test can change it:
//
//	KEY, KEY.tflock   objects of the bucket
//	KEY.item          the table's lock on an object, as the text of its Info
//	denied            if it exists, taking a lock is forbidden
//	web-identity      the one token that STS accepts
type AWSBackend struct{ Dir string }

func (b AWSBackend) file(key string) string { return filepath.Join(b.Dir, path.Base(key)) }

func (b AWSBackend) has(key string) bool {
	_, err := os.Stat(b.file(key))
	return err == nil
}

func (b AWSBackend) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("X-Amz-Request-Id", rand.Text())
	w.Header().Set("X-Amzn-Requestid", rand.Text())
	switch _, operation, _ := strings.Cut(request.Header.Get("X-Amz-Target"), "."); {
	case operation != "":
		b.dynamoDB(w, operation, request.Body)
	case request.Method == http.MethodPost:
		b.sts(w, request.FormValue("WebIdentityToken"))
	default:
		b.s3(w, request)
	}
}

func answer(w http.ResponseWriter, status int, format string, args ...any) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, format, args...)
}

func (b AWSBackend) sts(w http.ResponseWriter, token string) {
	if alive, _ := os.ReadFile(b.file("web-identity")); token != strings.TrimSpace(string(alive)) {
		answer(w, http.StatusBadRequest, "<ErrorResponse><Error><Code>ExpiredTokenException</Code><Message>Token expired</Message></Error></ErrorResponse>")
		return
	}
	answer(w, http.StatusOK, "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>lab</AccessKeyId>"+
		"<SecretAccessKey>lab</SecretAccessKey><SessionToken>lab</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"+
		"</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>")
}

func (b AWSBackend) s3(w http.ResponseWriter, request *http.Request) {
	const fault = "<Error><Code>%s</Code><Message>%s</Message></Error>"
	key, writing := request.URL.Path, request.Method == http.MethodPut
	switch locking := request.Header.Get("If-None-Match") == "*"; {
	case request.URL.Query().Has("list-type"):
		answer(w, http.StatusOK, "<ListBucketResult></ListBucketResult>")
	case locking && b.has("denied"):
		answer(w, http.StatusForbidden, fault, "AccessDenied", "User is not authorized to perform: s3:PutObject")
	case locking && b.has(key):
		answer(w, http.StatusPreconditionFailed, fault, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
	case writing:
		content, _ := io.ReadAll(request.Body)
		_ = os.WriteFile(b.file(key), content, 0o600) // the test misses the file
	case !b.has(key):
		answer(w, http.StatusNotFound, fault, "NoSuchKey", "The specified key does not exist.")
	case request.Method == http.MethodDelete:
		_ = os.Remove(b.file(key))
		w.WriteHeader(http.StatusNoContent)
	default:
		http.ServeFile(w, request, b.file(key))
	}
}

func (b AWSBackend) dynamoDB(w http.ResponseWriter, operation string, body io.Reader) {
	const fault = `{"__type": "com.amazonaws.dynamodb.v20120810#%s", "message": %q}`
	var input struct{ Item, Key map[string]struct{ S string } }
	_ = json.NewDecoder(body).Decode(&input) // what does not parse names no item
	id := input.Item["LockID"].S + input.Key["LockID"].S
	switch item := id + ".item"; {
	case strings.HasSuffix(id, "-md5"): // the state's checksum is optional
	case operation == "PutItem" && b.has("denied"):
		answer(w, http.StatusBadRequest, fault, "AccessDeniedException", "User is not authorized to perform: dynamodb:PutItem")
		return
	case operation == "PutItem" && b.has(item):
		answer(w, http.StatusBadRequest, fault, "ConditionalCheckFailedException", "The conditional request failed")
		return
	case operation == "PutItem":
		_ = os.WriteFile(b.file(item), []byte(input.Item["Info"].S), 0o600)
	case operation == "DeleteItem":
		_ = os.Remove(b.file(item))
	case b.has(item):
		info, _ := os.ReadFile(b.file(item))
		text, _ := json.Marshal(string(info))
		answer(w, http.StatusOK, `{"Item": {"Info": {"S": %s}}}`, text)
		return
	}
	answer(w, http.StatusOK, "{}")
}
