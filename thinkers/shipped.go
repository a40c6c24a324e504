package thinkers

import (
	"io/fs"
	"strings"
)

// ShippedInstructions are the persona and the mind's rules that a new agent of this name starts with.
func ShippedInstructions(name string) (string, error) {
	var prompts []string
	for _, file := range []string{Persona, MindPrompt} {
		data, err := fs.ReadFile(builtin, "builtin/"+file)
		if err != nil {
			return "", err
		}
		d, err := parse(file, data)
		if err != nil {
			return "", err
		}
		prompts = append(prompts, d.Prompt)
	}
	variables := strings.NewReplacer("{{name}}", name, "{{mind}}", "/mind", "{{desk}}", "/desk")
	return variables.Replace(strings.Join(prompts, "\n\n")), nil
}
