package rig

import (
	"math"
	"os"

	"github.com/prometheus/procfs"
)

// CPU is the processor time, in seconds, that the programs of a sale have used.
type CPU struct{ MySQL, Servers, Driver float64 }

// CPU reads their processor time so far. It is NaN on a system without /proc.
func (s *Sale) CPU() CPU {
	used := CPU{MySQL: processorTime(s.rig.mysql.Pid()), Driver: processorTime(os.Getpid())}
	for _, server := range s.Servers {
		used.Servers += processorTime(server.cmd.Process.Pid)
	}
	return used
}

// processorTime includes the children that have ended, such as the driver's ghz.
func processorTime(pid int) float64 {
	if process, err := procfs.NewProc(pid); err == nil {
		if stat, err := process.Stat(); err == nil {
			const ticksPerSecond = 100 // as CPUTime assumes
			return stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	return math.NaN()
}
