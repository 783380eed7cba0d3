package credential

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// perToken are the claims that say when and in which job a JWT was made, and not what it allows.
var perToken = []string{
	"exp", "iat", "nbf", "auth_time", // times
	"jti", "nonce", "sid", "session_state", "at_hash", "c_hash", "uti", "aio", "rh", // IDs of the token or its session
	"job_id", "pipeline_id", "run_id", "run_attempt", "check_run_id", // IDs of a job on GitLab or GitHub
}

// Claims returns all that a JWT says, but for its times and IDs. Two tokens with equal Claims allow
// the same. For any other kind of credential it returns the Holder.
func (c Credential) Claims() string {
	_, rest, _ := strings.Cut(c.Secret, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	var claims map[string]json.RawMessage
	if c.Kind != JWT || err != nil || json.Unmarshal(payload, &claims) != nil {
		return c.Holder
	}
	for _, name := range perToken {
		delete(claims, name)
	}
	return fmt.Sprintf("%q", claims)
}
