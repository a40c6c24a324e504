package pages

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/cmd/mull/app/models"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

type settingsPage struct {
	Models []modelChoice
	// Daily is the lasting budget, and Today what holds until midnight.
	Daily, Today float64
}

// modelChoice is a model that the agent could think with.
type modelChoice struct {
	models.Listed
	// Value has its name as well as its number, since picking a model puts them in a new order.
	Value string
}

func (v *request) modelChoices() (choices []modelChoice) {
	for _, m := range v.home.ModelList.List() {
		if !slices.Contains(m.Roles, model.Embed) && !slices.Contains(m.Roles, model.Transcribe) {
			choices = append(choices, modelChoice{m, fmt.Sprint(m.Number, " ", m.Name)})
		}
	}
	return choices
}

func (v *request) settings() (any, error) {
	p := settingsPage{v.modelChoices(), v.home.Config().Budget.DailyUSD, v.home.Budget.Today().Cap}
	v.Form = url.Values{"usd": {amount(p.Daily)}}
	if typed, sent := v.r.PostForm["usd"]; sent {
		v.Form["usd"] = typed
	}
	return p, nil
}

func amount(usd float64) string { return strconv.FormatFloat(usd, 'f', -1, 64) }

func (v *request) pickModel() error {
	picked := v.field("model")
	if !slices.ContainsFunc(v.modelChoices(), func(m modelChoice) bool { return m.Value == picked }) {
		return errors.New("the list of models has changed since you opened it; choose again")
	}
	number, _, _ := strings.Cut(picked, " ")
	_, err := v.home.ModelList.Pick(v.ctx, number)
	return err
}

func (v *request) setBudget() error {
	usd, err := budget.ParseCap(v.field("usd"))
	if err != nil {
		return err
	}
	if err := config.Set(string(v.home.Home), "budget.daily_usd", amount(usd)); err != nil {
		return err
	}
	if err := v.home.ReloadSettings(v.ctx); err != nil {
		return err
	}
	if v.home.Config().Budget.DailyUSD != usd {
		return errors.New("the budget is saved, but is not in force, since another setting is wrong; Today says which")
	}
	return nil
}
