package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

// maxImage keeps a picture under every provider's limit once it is encoded.
const maxImage = 3_700_000

func attachments(e event.Event) (list string) {
	for _, f := range e.Files {
		list += fmt.Sprintf("\n[file: %s, %d bytes]", text.Line(cmp.Or(f.Path, f.Name), 300), f.Size)
	}
	return list
}

func (b *Builder) message(e event.Event) (Piece, error) {
	body := e.Text
	from, role := e.From, "member"
	if e.Type != event.Message {
		from, role = e.Actor, "" // a job's goal, or what it was told
	}
	if from == event.Owner {
		role = event.Owner
	}
	if text.Tokens(body) > b.settings.Tokens/4 {
		name := fmt.Sprintf("inbox/message-%d.txt", e.Seq)
		where := "all of it is in " + path.Join(b.settings.DeskPath, name)
		if !b.k.Desk.Has(name) && b.k.Desk.Write(name, strings.NewReader(body), 0o644) != nil {
			where = fmt.Sprintf("it could not be put on the desk, but `mull log --range %d --full` prints it", e.Seq)
		}
		body = fmt.Sprintf("%s\n[That is the start of %d bytes; %s]",
			text.Head(body, b.settings.Tokens/10), len(body), where)
	}
	piece := Piece{Seq: e.Seq, conversations: []string{e.Conversation}}
	piece.Text = quote.Wrap("message", body+attachments(e),
		"id", quote.IDs(e.Seq), "from", from, "role", role, "in", e.Conversation, "time", b.when(e)) + "\n"
	return b.withImages(piece, e.Files)
}

// withImages adds the pictures that the model can see, as far as they fit in a quarter of the prompt.
func (b *Builder) withImages(piece Piece, files []event.File) (Piece, error) {
	imageTypes := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	for _, f := range files {
		if !b.settings.Vision || f.Size > maxImage || !slices.Contains(imageTypes, f.Type) {
			continue
		}
		blob, err := b.k.Stream.OpenBlob(f.Blob)
		if err != nil {
			return Piece{}, err
		}
		data, err := io.ReadAll(blob)
		if err = errors.Join(err, blob.Close()); err != nil {
			return Piece{}, err
		}
		with := piece
		with.Images = append(slices.Clone(piece.Images), &model.Image{MediaType: f.Type, Data: data})
		if with.measured().Tokens <= b.settings.Tokens/4 {
			piece = with
		}
	}
	return piece, nil
}
