package pages

import (
	"fmt"
	"strings"
)

// MaxForm bounds a form's body. It leaves room for a whole file, each byte of which may be sent as three.
const MaxForm = 8 << 20

// HasForms reports whether a path is one to which the pages send their forms.
func HasForms(path string) bool {
	return strings.HasPrefix(path, "/mind/") || strings.HasPrefix(path, "/control/")
}

// RevokeAddress is where a device is revoked.
func RevokeAddress(device int64) string { return fmt.Sprintf("/control/devices/%d/revoke", device) }
