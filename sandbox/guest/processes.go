package guest

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// processes starts commands and reaps every child, orphans included.
// Each command leads a session, by which all its processes are found.
type processes struct {
	mu      sync.Mutex
	waiting map[int]chan int
	groups  map[int]bool // commands that may have left something running
	ended   bool
}

func watchProcesses() *processes {
	p := &processes{waiting: map[int]chan int{}, groups: map[int]bool{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			p.reap()
		}
	}()
	return p
}

// start returns the new process's id, and a channel for its exit status.
func (p *processes) start(argv []string, attr *syscall.ProcAttr) (int, <-chan int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return 0, nil, errors.New("the guest is ending")
	}
	pid, err := syscall.ForkExec(argv[0], argv, attr)
	if err != nil {
		return 0, nil, err
	}
	exit := make(chan int, 1)
	p.waiting[pid] = exit
	p.groups[pid] = true
	return pid, exit, nil
}

func (p *processes) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if pid <= 0 {
			break
		}
		if exit, ok := p.waiting[pid]; ok {
			delete(p.waiting, pid)
			if status.Signaled() {
				exit <- 128 + int(status.Signal())
			} else {
				exit <- status.ExitStatus()
			}
		}
	}
	// Forget the groups that are empty, because the system may reuse their numbers.
	for group := range p.groups {
		if syscall.Kill(-group, 0) != nil {
			delete(p.groups, group)
		}
	}
}

// kill ends a command, unless it is over.
func (p *processes) kill(pid int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, running := p.waiting[pid]; running {
		killSession(pid)
	}
}

// killLeftovers ends what finished commands left running, and reports whether there was any.
func (p *processes) killLeftovers() (killed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for group := range p.groups {
		if _, running := p.waiting[group]; !running {
			killSession(group)
			killed = true
		}
	}
	return killed
}

func (p *processes) killAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	for group := range p.groups {
		killSession(group)
	}
	killAdopted()
}

// killAdopted ends the programs that left their command's session, as a daemon does. Each became
// the guest's child when its parent ended, and its own children do so in turn when it is killed.
func killAdopted() {
	const mostRounds = 100 // a process can be stuck where no signal reaches it
	for range mostRounds {
		lists, _ := filepath.Glob("/proc/self/task/*/children") // the pattern is sound
		var children []string
		for _, list := range lists {
			data, _ := os.ReadFile(list) // a thread that has ended has no children
			children = append(children, strings.Fields(string(data))...)
		}
		if len(children) == 0 {
			return
		}
		for _, child := range children {
			if pid, err := strconv.Atoi(child); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL)
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// killSession kills a leader's process group. Where there is a /proc it also kills the other
// groups in its session, which programs such as timeout(1) make. A kill fails only if its target is gone.
func killSession(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		session, err := unix.Getsid(pid)
		if err != nil || session != leader {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && group > 1 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

// memoryKills counts the processes that a container's memory limit has killed.
func memoryKills() int {
	return cgroupNumber("oom_kill ", "memory.events", "memory/memory.oom_control")
}

// nearProcessLimit reports whether a container has too few processes left for a pipeline.
func nearProcessLimit() bool {
	limit := cgroupNumber("", "pids.max", "pids/pids.max")
	if limit <= 0 {
		return false
	}
	const pipeline = 8
	needed := min(pipeline, limit/4) // or a very low limit would always count as reached
	free := limit - cgroupNumber("", "pids.current", "pids/pids.current")
	return free < needed
}

// cgroupNumber reads the number after prefix in the first of files that has one:
// cgroups v2 and v1 name them differently. Outside a container it is 0.
func cgroupNumber(prefix string, files ...string) int {
	if os.Getpid() != 1 {
		return 0
	}
	for _, file := range files {
		data, err := os.ReadFile("/sys/fs/cgroup/" + file)
		if err != nil {
			continue
		}
		for line := range strings.Lines(string(data)) {
			if number, ok := strings.CutPrefix(line, prefix); ok {
				if n, err := strconv.Atoi(strings.TrimSpace(number)); err == nil {
					return n
				}
			}
		}
	}
	return 0
}
