package services

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

// How much of a push is unpacked to learn whether it is forced.
const (
	maxCommits     = 10_000
	maxCommitBytes = 16 << 20
)

// describePush adds a push's refs to its draft. A rule may cover the push, for
// just those refs, only if it adds commits to them and removes none.
func describePush(w *drafts.Write) {
	updates, rest, readable := packets(w.Body)
	routine := true
	if hasOptions(w.Body[:len(w.Body)-len(rest)]) {
		var options []string
		options, rest, _ = packets(rest)
		for _, option := range options {
			w.Facts = append(w.Facts, "push option: "+text.Line(option, 200))
		}
		routine = false
	}
	pushed := readCommits(rest)
	var refs []string
	for _, update := range updates {
		update, _, _ = strings.Cut(update, "\x00")
		fields := strings.Fields(update)
		if len(fields) == 2 && fields[0] == "shallow" {
			continue
		}
		if len(fields) != 3 || text.Line(fields[2], longestRef) != fields[2] {
			readable = false
			continue
		}
		fact, onlyAdds := describeUpdate(fields[0], fields[1], fields[2], pushed)
		routine = routine && onlyAdds
		refs = append(refs, fields[2])
		w.Facts = append(w.Facts, fact)
		w.Gist = append(w.Gist, update+"\n"...)
	}
	if !readable || len(refs) == 0 {
		w.Facts = append([]string{"a push whose refs could NOT all be read"}, w.Facts...)
		w.Gist = nil
		routine = false
	}
	if routine && w.Pattern != "" {
		w.Pattern += rules.ToRefs + strings.Join(refs, " ")
	} else {
		w.Pattern = ""
	}
}

// hasOptions reports whether a list of options follows these updates.
func hasOptions(updates []byte) bool { return bytes.Contains(updates, []byte("push-options")) }

func describeUpdate(from, to, ref string, pushed parents) (fact string, onlyAdds bool) {
	switch {
	case strings.Trim(to, "0") == "":
		return fmt.Sprintf("DELETES %s (was %.12s)", ref, from), false
	case strings.Trim(from, "0") == "":
		return fmt.Sprintf("creates %s at %.12s", ref, to), true
	case pushed.lead(to, from):
		return fmt.Sprintf("advances %s from %.12s to %.12s", ref, from, to), true
	}
	const why = "the commits that are sent do not lead from one to the other"
	return fmt.Sprintf("may FORCE %s from %.12s to %.12s: %s", ref, from, to, why), false
}

// parents has the parents of each commit in a push. Its ids are computed from
// the commits themselves, so a sender cannot make up a history.
type parents map[string][]string

// lead reports whether the commits lead from tip back to ancestor.
func (p parents) lead(tip, ancestor string) bool {
	seen := map[string]bool{}
	for queue := []string{tip}; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if id == ancestor {
			return true
		}
		if !seen[id] {
			seen[id] = true
			queue = append(queue, p[id]...)
		}
	}
	return false
}

// readCommits reads the commits with which git begins a pack. It stops at any
// fault, since a commit that is missed only makes the push wait for the owner.
func readCommits(pack []byte) parents {
	found := parents{}
	byOffset := map[int64][]byte{}
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	room := maxCommitBytes
	for range maxCommits {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			break
		}
		commit := unpackCommit(scanner, header, byOffset[header.OffsetReference], room)
		if commit == nil {
			break
		}
		room -= max(len(commit), int(header.Length))
		byOffset[header.Offset] = commit
		found[plumbing.ComputeHash(plumbing.CommitObject, commit).String()] = parentsOf(commit)
	}
	return found
}

// unpackCommit returns nil for anything but a commit of at most room bytes. base is
// the earlier commit against which this one may be stored as a difference.
func unpackCommit(scanner *packfile.Scanner, header *packfile.ObjectHeader, base []byte, room int) []byte {
	if header.Length > int64(room) || (header.Type != plumbing.CommitObject && base == nil) {
		return nil
	}
	var stored bytes.Buffer
	if _, _, err := scanner.NextObject(&stored); err != nil {
		return nil
	}
	if base == nil {
		return stored.Bytes()
	}
	// A difference starts with the sizes of its base and its result.
	sizes := bytes.NewReader(stored.Bytes())
	for range 2 {
		if size, err := binary.ReadUvarint(sizes); err != nil || size > uint64(room) {
			return nil
		}
	}
	commit, err := packfile.PatchDelta(base, stored.Bytes())
	if err != nil {
		return nil
	}
	return commit
}

// parentsOf takes only the lines that git does: those straight after the tree.
func parentsOf(commit []byte) (ids []string) {
	_, rest, _ := strings.Cut(string(commit), "\n")
	for line := range strings.Lines(rest) {
		id, ok := strings.CutPrefix(line, "parent ")
		if !ok {
			break
		}
		ids = append(ids, strings.TrimSuffix(id, "\n"))
	}
	return ids
}

// pushReport reads the reply to a push, whose status is 200 even if it was rejected.
func pushReport(reply []byte) (drafts.Outcome, string) {
	var report []byte
	var remarks []string
	for whole, rest, _ := packet(reply); len(whole) > 0; whole, rest, _ = packet(rest) {
		// The report comes bare, or inside band 1 with the server's remarks in bands 2 and 3.
		band, content := whole[lengthSize], whole[lengthSize+1:]
		switch band {
		case 1:
			report = append(report, content...)
		case 2, 3:
			remarks = append(remarks, string(content))
		default:
			report = append(report, whole...)
		}
	}
	lines, _, _ := packets(report)
	summary := strings.Join(lines, "\n")
	outcome := drafts.Done
	if len(lines) == 0 {
		outcome = drafts.Unknown
	} else if lines[0] != "unpack ok" || strings.Contains(summary, "\nng ") {
		outcome = drafts.Failed
	}
	return outcome, summary + "\n" + strings.Join(remarks, "")
}

const (
	fetchProgram = "git-upload-pack"
	pushProgram  = "git-receive-pack"
	lfsType      = "vnd.git-lfs"
	// flush ends a list of packets. Alone, it is git's probe before a large request.
	flush      = "0000"
	lengthSize = len(flush)
	maxRefs    = 1000
	longestRef = 250
)

func (c call) runs(program string) bool {
	return c.method == http.MethodPost && c.query == "" && path.Base(c.path) == program &&
		c.header.Get("Content-Type") == "application/x-"+program+"-request"
}

func (c call) isPush() bool { return c.runs(pushProgram) }

// lfsDownload returns the repository's path, if c only asks where to download large files.
func (c call) lfsDownload() (repository string, ok bool) {
	repository, ok = strings.CutSuffix(c.path, "info/lfs/objects/batch")
	if !ok || c.method != http.MethodPost || c.query != "" || !c.unambiguous() {
		return "", false
	}
	// A second key of this name, in any case or escaping, could be the one that a server reads.
	once := strings.Count(strings.ToLower(unescape(string(c.body))), `"operation"`) == 1
	var batch struct{ Operation string }
	readable := json.Unmarshal(c.body, &batch) == nil
	return repository, once && readable && batch.Operation == "download"
}

// rejection returns git's own report that a push was not taken, which is the only reply whose words git shows.
// It returns nil if c is not a push that asks for one.
func (c call) rejection(reason string) []byte {
	updates, _, _ := packets(c.body)
	asks := func(capability string) bool { return strings.Contains(strings.Join(updates, "\n"), capability) }
	if !c.isPush() || !asks("report-status") {
		return nil
	}
	const longestReason = 1000
	report := []string{packetOf("unpack ok\n")}
	for _, update := range updates {
		update, _, _ = strings.Cut(update, "\x00")
		if fields := strings.Fields(update); len(fields) == 3 {
			ref := text.Line(fields[2], longestRef)
			report = append(report, packetOf("ng "+ref+" "+text.Line(reason, longestReason)+"\n"))
		}
	}
	report = append(report, flush)
	if asks("side-band-64k") {
		for i, line := range report {
			report[i] = packetOf("\x01" + line)
		}
		report = append(report, flush)
	}
	return []byte(strings.Join(report, ""))
}

func packetOf(content string) string { return fmt.Sprintf("%04x%s", lengthSize+len(content), content) }

// gitReads reports whether c is a fetch, an LFS download or an empty probe.
// To any other API the same POST could be a write, so the server must first show that a repository is there.
func (s *Services) gitReads(ctx context.Context, c call) bool {
	probe := c.isPush() && string(c.body) == flush
	repository, program := path.Split(c.path)
	if withLargeFiles, ok := c.lfsDownload(); ok {
		repository, program = withLargeFiles, fetchProgram
	} else if !probe && !c.runs(fetchProgram) {
		return false
	}
	reply, err := s.reads.do(ctx, call{
		service: c.service, method: http.MethodGet, path: repository + "info/refs", query: "?service=" + program,
		header: http.Header{"Git-Protocol": {"version=2"}, "User-Agent": c.header["User-Agent"]},
	})
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	advertised := strings.HasPrefix(reply.Header.Get("Content-Type"), "application/x-"+program+"-advertisement")
	return reply.StatusCode == http.StatusOK && advertised
}

// packet cuts one of git's length-prefixed packets off data. For a flush, whole is empty.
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
		whole, data, ok = packet(data)
		if len(whole) == 0 {
			return lines, data, ok
		}
		lines = append(lines, strings.TrimSuffix(string(whole[lengthSize:]), "\n"))
	}
	return lines, data, false
}
