// Package mixed is the part of the soak that looks between features. It is all tests.
//
// A seed gives a sequence of steps: people write, the owner forgets, exports, reverts and removes
// someone, and the disk, the model and the home's files fail. A whole home lives through them in
// fake time, and mull's promises are checked after each. A failure is cut down to its shortest sequence.
//
//	go test ./cmd/trial/mixed -run Mixed -seeds 200
//	go test ./cmd/trial/mixed -run Mixed -first 57 -seeds 1
package mixed
