package lab

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// This file stands in for the few cloud endpoints that issue credentials, so that the real aws
// and google providers can get theirs. It checks no signature.

// googlePrefix makes a token opaque to all but the lab's cluster, as Google's are.
const googlePrefix = "ya29."

// serveCloud answers a request for a credential, and reports whether it was one.
func (r *Role) serveCloud(w http.ResponseWriter, request *http.Request) bool {
	switch path := request.URL.Path; {
	case request.Method == http.MethodConnect: // as HTTPS_PROXY, it keeps a provider from the real endpoints
		http.Error(w, "the lab reaches nothing else", http.StatusForbidden)
	case strings.HasPrefix(path, "/sts"):
		// Only the assumed role is known to the cluster, not whoever assumes it.
		_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>made-up</SecretAccessKey>
			<SessionToken>made-up</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			r.Name, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	case strings.HasPrefix(path, "/ecr"):
		// The password lasts as long as a token that is issued now, and names its own end.
		end := r.now().Add(tokenLife)
		login := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "AWS:ecr-password-%s-until-%d", rand.Text(), end.Unix()))
		_, _ = fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q, "expiresAt": %d, "proxyEndpoint": "https://registry.invalid"}]}`, login, end.Unix())
	case path == "/google/token":
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, r.googleToken(5*time.Minute))
	case strings.HasSuffix(path, ":generateAccessToken"):
		var asked struct{ Lifetime string }
		_ = json.NewDecoder(request.Body).Decode(&asked) // without a lifetime, the token is dead at once
		life, _ := time.ParseDuration(asked.Lifetime)
		_, _ = io.WriteString(w, jsonText(map[string]string{"accessToken": r.googleToken(life), "expireTime": r.now().Add(life).UTC().Format(time.RFC3339)}))
	default:
		return false
	}
	return true
}

func (r *Role) now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Add(r.offset)
}

func (r *Role) googleToken(life time.Duration) string {
	return googlePrefix + strings.TrimPrefix(NewToken(r.Name, r.now().Add(life-tokenLife)), tokenPrefix)
}

// googleKey returns a service account's key file, whose tokens come from a role's server.
func googleKey(server string) (string, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", err
	}
	return jsonText(map[string]string{
		"type": "service_account", "client_email": "deploy@lab.invalid", "token_uri": server + "/google/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}), nil
}
