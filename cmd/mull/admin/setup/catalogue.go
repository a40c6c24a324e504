package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/anthropic"
	"github.com/mull-agent/mull/internal/model/transport"
	"github.com/mull-agent/mull/internal/text"
)

const (
	modelsDevURL = "https://models.dev/api.json"
	fetchTimeout = 15 * time.Second
	maxCatalogue = 32 << 20
)

// facts is what is known of a model. Zero means unknown.
type facts struct {
	price  *config.Price
	window int
	// mute is set for a model that holds no conversation in text.
	mute bool
}

// number is a JSON number that may be quoted. Anything else, or a negative one, is unknown.
type number struct {
	value float64
	known bool
}

func (n *number) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err == nil && value >= 0 && value < 1e9 {
		*n = number{value, true}
	}
	return nil
}

// priceOf scales a catalogue's figures to USD per million tokens.
func priceOf(scale float64, input, cached, write, output number) *config.Price {
	if !input.known || !output.known {
		return nil
	}
	usd := func(n number) float64 { return math.Round(n.value*scale*1e6) / 1e6 }
	price := &config.Price{Input: usd(input), Output: usd(output)}
	if cached.known {
		price.Cached = new(usd(cached))
	}
	if write.value >= input.value && write.value > 0 { // a lower figure is a storage fee, not the price of a token
		price.CacheWrite = new(usd(write))
	}
	return price
}

// fetch decodes the JSON at address. Only the endpoint's own key, if any, is sent.
func fetch(ctx context.Context, from transport.Endpoint, address string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	if from.Model.Provider == "anthropic" {
		req.Header.Set("Anthropic-Version", anthropic.Version)
	}
	if from.Key != "" {
		req.Header.Set("Authorization", "Bearer "+from.Key)
	}
	model.AddHeaders(req.Header, from.Model, from.Key)
	resp, err := from.HTTP.Do(req)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxCatalogue))
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		failure := from.Failure(resp.StatusCode, body)
		if failure.Kind == model.Rejected { // whose advice is about a call to a model
			return fmt.Errorf("%s answered HTTP %d", address, resp.StatusCode)
		}
		return failure
	}
	if json.Unmarshal(body, into) != nil {
		return fmt.Errorf("%s is not a list of models", address)
	}
	return nil
}

// listed is an entry in a provider's own list. Each provider fills a few of the fields.
type listed struct {
	ID             string
	ContextLength  number `json:"context_length"`
	MaxInputTokens number `json:"max_input_tokens"`
	MaxModelLen    number `json:"max_model_len"`
	Meta           struct {
		Window number `json:"n_ctx"`
	}
	Architecture struct {
		Output []string `json:"output_modalities"`
	}
	Pricing struct {
		Prompt, Completion number
		Read               number `json:"input_cache_read"`
		Write              number `json:"input_cache_write"`
	}
}

// notChat matches the names of models that hold no conversation in text.
var notChat = text.Pattern(`(?i)embed|rerank|whisper|tts|transcribe|realtime|audio|dall-e|image|moderation|guard|` +
	`search-(preview|api)|deep-research|computer-use|turbo-instruct|\b(sora|veo|lyria|aqa|live|video|davinci|babbage)\b`)

func (l listed) isMute() bool {
	writes := l.Architecture.Output
	return notChat().MatchString(l.ID) || len(writes) > 0 && !slices.Contains(writes, "text")
}

// listModels asks the provider which models it has.
func listModels(ctx context.Context, m config.Model, key string) (map[string]facts, error) {
	from := transport.NewEndpoint(m, key)
	address := from.Model.BaseURL + "/models"
	if m.Provider == "anthropic" {
		address = strings.TrimSuffix(from.Model.BaseURL, "/v1") + "/v1/models?limit=1000"
	}
	var list struct{ Data []listed }
	if err := fetch(ctx, from, address, &list); err != nil {
		return nil, err
	}
	models := map[string]facts{}
	for _, l := range list.Data {
		if l.ID == "" {
			continue
		}
		if model.PresetOf(m).Name == "gemini" {
			l.ID = strings.TrimPrefix(l.ID, "models/")
		}
		window := cmp.Or(l.ContextLength.value, l.MaxInputTokens.value, l.MaxModelLen.value, l.Meta.Window.value)
		models[l.ID] = facts{
			price:  priceOf(1e6, l.Pricing.Prompt, l.Pricing.Read, l.Pricing.Write, l.Pricing.Completion),
			window: int(window),
			mute:   l.isMute(),
		}
	}
	return models, nil
}

func fromModelsDev(ctx context.Context, address, provider, name string) (facts, error) {
	var table map[string]struct {
		Models map[string]struct {
			Cost struct {
				Input, Output number
				Read          number `json:"cache_read"`
				Write         number `json:"cache_write"`
			}
			Limit struct{ Context, Input number }
		}
	}
	if err := fetch(ctx, transport.Endpoint{HTTP: http.DefaultClient}, address, &table); err != nil {
		return facts{}, err
	}
	theirNames := map[string]string{"gemini": "google", "glm": "zai"}
	m := table[cmp.Or(theirNames[provider], provider)].Models[name]
	return facts{
		price:  priceOf(1, m.Cost.Input, m.Cost.Read, m.Cost.Write, m.Cost.Output),
		window: int(cmp.Or(m.Limit.Input.value, m.Limit.Context.value)),
	}, nil
}
