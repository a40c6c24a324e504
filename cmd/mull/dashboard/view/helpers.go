package view

import (
	"fmt"
	"html/template"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mull-agent/mull/internal/text"
)

// helpers are the functions that every template may call.
func helpers() template.FuncMap {
	return template.FuncMap{
		"usd":    USD,
		"number": humanize.Comma,
		"count":  text.Count,
		"line":   func(width int, s string) string { return text.Line(s, width) },
		"join":   strings.Join,
	}
}

// USD writes an amount of money. What is spent never reads as nothing.
func USD(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return "<$0.01"
	}
	return fmt.Sprintf("$%.2f", amount)
}
