//go:build !linux

package memory

import "math"

// room reports no limit, since macOS and Windows do not enforce those of ulimit.
func room() int64 { return math.MaxInt64 }
