package main

import "testing"

func TestOnlyLinesWithCodeCount(t *testing.T) {
	const source = "// Package a.\npackage a\n\n/* a\nblock */\nconst s = `one\n// two` // a remark\n"
	if got := codeLines([]byte(source)); got != 3 {
		t.Errorf("counted %d lines", got)
	}
}

func TestTheKernelStaysSmall(t *testing.T) {
	const most = 1200
	lines, err := linked(module + "/internal/kernel")
	if n := lines["internal/kernel"]; err != nil || n == 0 || n > most {
		t.Errorf("the kernel has %d lines of code, and may have %d: %v", n, most, err)
	}
}
