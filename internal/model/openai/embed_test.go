package openai

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

func TestEmbeddingsComeInOrderAndArePaidFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Model      string
			Input      []string
			Dimensions int
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || r.URL.Path != "/embeddings" || body.Dimensions != 2 {
			t.Errorf("%s got %+v, %v", r.URL, body, err)
		}
		const reply = `{"object":"list","data":[{"index":1,"embedding":[0,1]},{"index":0,"embedding":[1,0]}],
			"usage":{"prompt_tokens":500000,"total_tokens":500000}}`
		if _, err := io.WriteString(w, reply); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	models := []config.Model{{
		Provider: "openai", BaseURL: server.URL, Name: "small", Roles: []string{model.Embed},
		Price: &config.Price{Input: 2}, Body: map[string]any{"dimensions": 2},
	}}
	var meter till
	router := model.NewRouter(models, func(string) string { return "key" }, New, clock.System{})
	vectors, err := router.Embed(t.Context(), []string{"a", "b"}, &meter)
	if !reflect.DeepEqual(vectors, [][]float32{{1, 0}, {0, 1}}) || len(meter.charged) != 1 || meter.charged[0] != 1 {
		t.Errorf("got %v, %v; charged %v", vectors, err, meter.charged)
	}
	if vectors, err := router.Embed(t.Context(), []string{"a", "b", "c"}, &meter); err == nil {
		t.Errorf("two vectors were taken for three texts: %v", vectors)
	}
}
