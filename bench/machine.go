package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// machine describes what the figures come from. Only Linux tells its processor and memory.
func machine() string {
	text := fmt.Sprintf("%s/%s, %s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.Version(), runtime.NumCPU())
	if processor := procField("/proc/cpuinfo", "model name"); processor != "" {
		text += fmt.Sprintf(" of %s, %.0f GiB", processor, mebibytes(procField("/proc/meminfo", "MemTotal"))/1024)
	}
	return text
}

// memory reads a figure in MiB, such as VmRSS or VmHWM, of a process on Linux. Elsewhere it is 0.
func memory(pid int, figure string) float64 {
	return mebibytes(procField(fmt.Sprintf("/proc/%d/status", pid), figure))
}

// processorTime returns how much a process has used so far, on Linux. Elsewhere it is 0.
func processorTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		text, _ := os.ReadFile(thread)
		running, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(running, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// procField returns the value in the first line "name: value" of a file, or "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func mebibytes(field string) float64 {
	kibibytes, _ := strconv.ParseFloat(strings.TrimSuffix(field, " kB"), 64)
	return kibibytes / 1024
}

// treeMemory adds up the proportional set size, which counts a shared page once, of processes and their descendants.
// It leaves out the test server, which every gateway starts.
func treeMemory(pids ...int) (total float64) {
	for _, pid := range pids {
		if procField(fmt.Sprintf("/proc/%d/status", pid), "Name") == "fakeserver" {
			continue
		}
		total += mebibytes(procField(fmt.Sprintf("/proc/%d/smaps_rollup", pid), "Pss"))
		output, _ := exec.Command("pgrep", "-P", strconv.Itoa(pid)).Output()
		for child := range strings.FieldsSeq(string(output)) {
			if number, _ := strconv.Atoi(child); !slices.Contains(pids, number) {
				total += treeMemory(number)
			}
		}
	}
	return total
}
