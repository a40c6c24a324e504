package mixed

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
)

// Each message has a secret, by which its text is found wherever it goes.
const secretStart = "zq77x"

func newSecret(n int) string { return fmt.Sprintf("%s%04dk", secretStart, n) }

// secretsIn also looks inside git's objects and gzipped files.
func secretsIn(content []byte) (secrets []string) {
	content = unpacked(content)
	size := len(newSecret(0))
	for {
		at := bytes.Index(content, []byte(secretStart))
		if at < 0 || at+size > len(content) {
			return secrets
		}
		if secret := string(content[at : at+size]); !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
		content = content[at+len(secretStart):]
	}
}

func unpacked(content []byte) []byte {
	var plain io.Reader
	plain, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		plain, err = zlib.NewReader(bytes.NewReader(content))
	}
	if err != nil {
		return content
	}
	inside, _ := io.ReadAll(plain) // what can be read of a damaged file is still searched
	return slices.Concat(content, inside)
}
