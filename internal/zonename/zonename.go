// Package zonename corrects times whose zone is written as an abbreviation, such as PST.
// The time package reads one that it does not know as UTC, and says nothing.
package zonename

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrUnclear marks an abbreviation that is not known, or that several zones share, as they do CST, IST and BST.
var ErrUnclear = errors.New("is not the name of one time zone; write its offset, such as -0600")

// hoursEast returns the offset of an abbreviation that has one common meaning.
func hoursEast(name string) (hours float64, known bool) {
	hours, known = map[string]float64{
		"UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2,
		"EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3,
		"PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
		"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
		"HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6,
		"CDT": -5, "EST": -5, "EDT": -4, "BRT": -3,
	}[name]
	return hours, known
}

// Resolve corrects t, which was parsed in the zone local. An abbreviation that local itself uses keeps that meaning.
func Resolve(t time.Time, local *time.Location) (time.Time, error) {
	name, offset := t.Zone()
	fromGMT := strings.HasPrefix(name, "GMT") // as in GMT+3, whose offset is read but not applied
	if t.Location() == local || name == "" || offset != 0 && !fromGMT {
		return t, nil
	}
	if !fromGMT {
		hours, known := hoursEast(name)
		if !known {
			return time.Time{}, fmt.Errorf("%s %w", name, ErrUnclear)
		}
		offset = int(hours * time.Hour.Seconds())
	}
	return t.Add(-time.Duration(offset) * time.Second).In(time.FixedZone(name, offset)), nil
}
