package pages

import (
	"iter"
	"slices"
	"strconv"
)

// maxListed is the most items that a list shows at a time.
const maxListed = 50

// listing is one page of a list.
type listing[T any] struct {
	Items []T
	// Before and More count the items on either side.
	Before, More int
	Pager        pager
}

// pager leads to a list's other pages. Pages is 0 if their number is not known.
type pager struct {
	Page, Pages    int
	Previous, Next string
	// Cut is set if the list goes on beyond its last page.
	Cut bool
}

// first is the start of a list.
func first[T any](all []T, n int) listing[T] {
	shown := min(len(all), n)
	return listing[T]{Items: all[:shown], More: len(all) - shown}
}

// paged is the page of a list that a parameter of the address asks for.
func paged[T any](v *request, parameter string, all []T, n int) listing[T] {
	return pageOf(v, parameter, slices.Values(all), n, 0, func(T) int { return 0 })
}

// pageOf is paged for items of very different sizes. A page ends after n of them, or sooner
// if they would weigh more than room. If the page asked for is past the end, it gives the last.
func pageOf[T any](v *request, parameter string, all iter.Seq[T], n, room int, weigh func(T) int) (l listing[T]) {
	wanted := int(max(v.number(parameter), 1))
	pages, held, used := 1, 0, 0
	for item := range all {
		weight := weigh(item)
		if held == n || (held > 0 && used+weight > room) {
			pages, held, used = pages+1, 0, 0
			if pages <= wanted {
				l.Before += len(l.Items)
				l.Items = l.Items[:0]
			}
		}
		held, used = held+1, used+weight
		if pages <= wanted {
			l.Items = append(l.Items, item)
		} else {
			l.More++
		}
	}
	l.Pager = pager{Page: min(wanted, pages), Pages: pages}
	if l.Pager.Page > 1 {
		l.Pager.Previous = v.pageAddress(parameter, l.Pager.Page-1)
	}
	if l.Pager.Page < pages {
		l.Pager.Next = v.pageAddress(parameter, l.Pager.Page+1)
	}
	return l
}

// deepestPage bounds the paging of a list that has to be read from its start.
const deepestPage = 40

// newest is paged for a list without an end, of which read returns the newest n.
func newest[T any](v *request, read func(n int) ([]T, error)) (listing[T], error) {
	page := int(min(max(v.number("page"), 1), deepestPage))
	all, err := read(page*maxListed + 1)
	l := paged(v, "page", all[:min(len(all), deepestPage*maxListed)], maxListed)
	l.Pager.Cut = len(all) > deepestPage*maxListed
	l.Pager.Pages = 0
	return l, err
}

func (v *request) pageAddress(parameter string, page int) string {
	query := v.r.URL.Query()
	query.Del("done")
	query.Set(parameter, strconv.Itoa(page))
	return v.r.URL.EscapedPath() + "?" + query.Encode()
}
