package docker

var (
	EngineAddress = engineAddress
	FirstOpen     = firstOpen
)
