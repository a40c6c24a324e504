// Package openai streams replies from any OpenAI-compatible server.
//
// A server that mull does not know gets string content and standard fields
// only. A reply counts as whole only once it has a finish reason.
package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

type client struct {
	transport.Endpoint
	provider string
}

// New returns a client for m. key may be empty.
func New(m config.Model, key string) model.Client {
	return &client{Endpoint: transport.NewEndpoint(m, key), provider: model.PresetOf(m).Name}
}

func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	ctx, call := c.Start(ctx, req)
	if req.Audio != nil {
		return call.End(c.transcribe(ctx, call, req.Audio))
	}
	reply, err := call.End(c.stream(ctx, call, c.body(call, req)))
	if err == nil && c.dropped(req, reply.Usage) {
		return model.Reply{Usage: reply.Usage}, c.Errorf(model.Overflow,
			"Ollama read only %d of about %d tokens; raise OLLAMA_CONTEXT_LENGTH, and set context_tokens to match",
			reply.Usage.Input, req.Tokens())
	}
	return reply, err
}

// dropped reports whether Ollama cut the prompt to fit its window, which it does silently.
func (c *client) dropped(req model.Request, u model.Usage) bool {
	const bytesPerToken = 8 // twice what ordinary text has
	return c.provider == "ollama" && !u.Estimated && req.Bytes() > 8000 && u.Input*bytesPerToken < req.Bytes()
}

// library is go-openai, with its requests sent through via.
func (c *client) library(via goopenai.HTTPDoer) *goopenai.Client {
	settings := goopenai.DefaultConfig(c.Key)
	settings.BaseURL = c.Model.BaseURL
	settings.HTTPClient = via
	return goopenai.NewClientWithConfig(settings)
}

func (c *client) transcribe(ctx context.Context, call *transport.Call, audio *model.Audio) error {
	heard, err := c.library(call).CreateTranscription(ctx, goopenai.AudioRequest{
		Model: c.Model.Name, FilePath: audio.Name, Reader: bytes.NewReader(audio.Data),
		Format: goopenai.AudioResponseFormatJSON,
	})
	if err == nil {
		call.Write(heard.Text)
		call.Finish("stop")
	}
	return err
}

func (c *client) stream(ctx context.Context, call *transport.Call, body *body) error {
	stream, err := c.library(exchange{call, body}).CreateChatCompletionStream(ctx, goopenai.ChatCompletionRequest{})
	if err != nil {
		return err
	}
	// call.End closes the response.
	for call.Wanted() {
		frame, err := stream.RecvRaw()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := feed(call, frame); err != nil {
			return err
		}
	}
	return nil
}

// exchange stands between go-openai and the network. It supplies the request
// body, since the library cannot express cache fields, and tidies the response
// into frames that the library reads correctly.
type exchange struct {
	call *transport.Call
	body *body
}

func (e exchange) Do(req *http.Request) (*http.Response, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e.body); err != nil {
		return nil, err
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(encoded.Bytes())), nil }
	req.Body = io.NopCloser(bytes.NewReader(encoded.Bytes()))
	req.ContentLength = int64(encoded.Len())
	if e.body.conversation != "" {
		req.Header.Set("X-Grok-Conv-Id", e.body.conversation)
	}
	resp, err := e.call.Do(req)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(newFrames(resp.Body))
	return resp, nil
}
