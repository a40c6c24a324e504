package markup

import "github.com/mull-agent/mull/internal/text"

var name = text.Pattern(`(^|[^\pL\pN\pM_/@#&=.+-])([@#][\pL\pN\pM_.-]*[\pL\pN\pM_])`)

// Names rewrites each "@handle" and "#channel" in prose that idOf knows. An address or a path holds none.
func Names(prose string, idOf func(name string) string, write func(name, id string) string) string {
	if idOf == nil {
		return prose
	}
	return name().ReplaceAllStringFunc(prose, func(found string) string {
		parts := name().FindStringSubmatch(found)
		if id := idOf(parts[2]); id != "" {
			return parts[1] + write(parts[2], id)
		}
		return found
	})
}
