package services

import (
	"context"
	"net/http"
	"path"
	"strconv"
	"strings"
)

const (
	fetchProgram = "git-upload-pack"
	pushProgram  = "git-receive-pack"
	// flush ends a list of packets. Alone, it is git's probe before a large request.
	flush      = "0000"
	lengthSize = len(flush)
	maxRefs    = 1000
)

func (c call) runs(program string) bool {
	return c.method == http.MethodPost && c.query == "" && path.Base(c.path) == program &&
		c.header.Get("Content-Type") == "application/x-"+program+"-request"
}

func (c call) isPush() bool { return c.runs(pushProgram) }

// gitReads reports whether c is a fetch or an empty probe. To any other API the
// same POST could be a write, so the server must first show that a repository is there.
func (s *Services) gitReads(ctx context.Context, c call) bool {
	if probe := c.isPush() && string(c.body) == flush; !probe && !c.runs(fetchProgram) {
		return false
	}
	repository, program := path.Split(c.path)
	reply, err := s.do(ctx, s.reads, call{
		service: c.service, method: http.MethodGet, path: repository + "info/refs", query: "?service=" + program,
		header: http.Header{"Git-Protocol": {"version=2"}, "User-Agent": c.header["User-Agent"]},
	})
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK && strings.HasPrefix(reply.Header.Get("Content-Type"), "application/x-"+program+"-advertisement")
}

// packet cuts one of git's length-prefixed packets off data. That of a flush is empty.
func packet(data []byte) (whole, rest []byte, ok bool) {
	if len(data) < lengthSize {
		return nil, data, false
	}
	n, err := strconv.ParseUint(string(data[:lengthSize]), 16, 16)
	if err == nil && n == 0 {
		return nil, data[lengthSize:], true
	}
	if err != nil || int(n) <= lengthSize || int(n) > len(data) {
		return nil, data, false
	}
	return data[:n], data[n:], true
}

// packets reads lines up to a flush, and reports whether it came to one.
func packets(data []byte) (lines []string, rest []byte, ok bool) {
	for len(lines) <= maxRefs {
		var whole []byte
		if whole, data, ok = packet(data); len(whole) == 0 {
			return lines, data, ok
		}
		lines = append(lines, strings.TrimSuffix(string(whole[lengthSize:]), "\n"))
	}
	return lines, data, false
}
