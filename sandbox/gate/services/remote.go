package services

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxFetched bounds one pack from the remote.
	maxFetched = 64 << 20
	// delimiter parts the sections of a request or a reply, in version 2 of git's protocol.
	delimiter = "0001"
)

// remote is a repository at a service. It implements push.Remote.
type remote struct {
	client  client
	service config.Service
	// path ends in a slash.
	path string
}

func (r remote) ask(ctx context.Context, c call) ([]byte, error) {
	c.service = r.service
	c.header = http.Header{
		"Git-Protocol": {"version=2"}, "User-Agent": {"git/mull"},
		"Content-Type": {"application/x-" + fetchProgram + "-request"},
	}
	reply, err := r.client.do(ctx, c)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK || !strings.Contains(reply.Header.Get("Content-Type"), fetchProgram) {
		return nil, fmt.Errorf("it answered %d, and not as a repository does", reply.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxFetched+1))
	if len(body) > maxFetched {
		return nil, fmt.Errorf("it is over %d MiB", maxFetched>>20)
	}
	return body, err
}

// Fetch asks first what the server offers. That also shows that a repository is there, so that the POST only reads.
func (r remote) Fetch(ctx context.Context, ids []string) ([]byte, error) {
	offers, err := r.ask(ctx, call{method: http.MethodGet, path: r.path + "info/refs", query: "?service=" + fetchProgram})
	if err != nil {
		return nil, err
	}
	_, features, speaks := strings.Cut(string(offers), "fetch=")
	if !speaks {
		return nil, errors.New("it does not speak version 2 of git's protocol")
	}
	features, _, _ = strings.Cut(features, "\n")
	arguments := []string{"ofs-delta", "no-progress", "deepen 1"}
	if strings.Contains(features, "filter") {
		arguments = append(arguments, "filter blob:none") // a file that is asked for by its id still comes
	}
	for _, id := range ids {
		arguments = append(arguments, "want "+id)
	}
	request := []byte(packetOf("command=fetch\n") + delimiter)
	for _, argument := range append(arguments, "done") {
		request = append(request, packetOf(argument+"\n")...)
	}
	reply, err := r.ask(ctx, call{method: http.MethodPost, path: r.path + fetchProgram, body: append(request, flush...)})
	if err != nil {
		return nil, err
	}
	return packIn(reply)
}

// packIn joins the pieces of the pack in a reply. They come in band 1, and an error in band 3.
func packIn(reply []byte) (pack []byte, err error) {
	for len(reply) > 0 {
		whole, rest, ok := packet(bytes.TrimPrefix(reply, []byte(delimiter)))
		if !ok {
			break
		}
		reply = rest
		switch content := whole[min(len(whole), lengthSize):]; {
		case bytes.HasPrefix(content, []byte{1}):
			pack = append(pack, content[1:]...)
		case bytes.HasPrefix(content, []byte{3}), bytes.HasPrefix(content, []byte("ERR ")):
			return nil, errors.New(text.Line(string(content), 200))
		}
	}
	if pack == nil {
		return nil, errors.New("it sent no pack")
	}
	return pack, nil
}
