package engine

import (
	"crypto/sha256"
	"fmt"

	"github.com/tfreplan/tfreplan/pkg/planfile"
)

// SHA256 returns the checksum of the file that Open read a plan from, as sha256sum prints it.
func (e *Engine) SHA256(plan *planfile.Plan) string {
	return fmt.Sprintf("%x", sha256.Sum256(e.files[plan].data))
}
