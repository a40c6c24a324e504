package model_test

import (
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func TestIdleAndEmbedDoNotFallBackToTheMind(t *testing.T) {
	mind := config.Model{Roles: []string{"mind"}, Provider: "ollama", Name: "m", ContextTokens: 8000}
	router := model.NewRouter([]config.Model{mind}, nil, modeltest.Client(modeltest.Echo).Dial, clock.System{})
	for _, role := range []string{model.Idle, model.Embed} {
		_, err := router.Complete(t.Context(), role, model.Request{}, nil)
		if err == nil || !strings.Contains(err.Error(), role) || router.Limits(role) != (model.Limits{}) {
			t.Errorf("%s: %v, %+v", role, err, router.Limits(role))
		}
	}
	if router.Limits(model.Check).Context != 8000 {
		t.Error("check does not use the mind's model")
	}
}
