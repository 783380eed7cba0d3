package memory

import (
	"math"
	"os"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// room returns how much more this process may map.
func room() int64 {
	addressSpace, data := limit(unix.RLIMIT_AS), limit(unix.RLIMIT_DATA)
	if min(addressSpace, data) == math.MaxInt64 {
		return math.MaxInt64
	}
	used, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfoEx()
	if err != nil {
		return math.MaxInt64
	}
	return min(addressSpace-int64(used.VMS), data-int64(used.Data))
}

func limit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}
