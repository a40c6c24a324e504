package openai

import (
	"cmp"
	"context"
	"slices"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/model"
)

// Embed implements model.VectorClient.
func (c *client) Embed(ctx context.Context, req model.Request, texts []string) ([][]float32, model.Usage, error) {
	ctx, call := c.Start(ctx, req)
	made, err := c.library(call).CreateEmbeddings(ctx, goopenai.EmbeddingRequestStrings{
		Model: goopenai.EmbeddingModel(c.Model.Name), Input: texts,
	})
	if err == nil {
		call.Usage.Input = max(made.Usage.PromptTokens, made.Usage.TotalTokens)
		call.Counted = call.Usage.Input > 0
		call.Write(".") // a reply with no text would count as a failure
		call.Finish("stop")
	}
	reply, err := call.End(err)
	// The order is that of index. Where a server leaves that out, it is the list's own.
	slices.SortStableFunc(made.Data, func(a, b goopenai.Embedding) int { return cmp.Compare(a.Index, b.Index) })
	vectors := make([][]float32, len(made.Data))
	for i, item := range made.Data {
		vectors[i] = item.Embedding
	}
	return vectors, reply.Usage, err
}
