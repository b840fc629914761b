package cluster

import "syscall"

// childAttributes keeps a test that panics from leaving servers behind, and
// Ctrl-C from reaching them before their parent stops them in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
