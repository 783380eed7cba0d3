package memory

import (
	"math"
	"os"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// room returns how much more this process may map. ok is false if there is no limit.
func room() (bytes int64, ok bool) {
	addressSpace, data := limit(unix.RLIMIT_AS), limit(unix.RLIMIT_DATA)
	if min(addressSpace, data) == math.MaxInt64 {
		return 0, false
	}
	used, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfoEx()
	if err != nil {
		return 0, false
	}
	return min(addressSpace-int64(used.VMS), data-int64(used.Data)), true
}

func limit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}
