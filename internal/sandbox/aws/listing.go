package aws

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

const maxFilterValues = 200

// listing is an EC2 Describe call: select by ID, filter, page and render.
type listing[T any] struct {
	// set names the list in the reply.
	set string
	// idParameter names the request's list of IDs, and notFound the error for an unknown one.
	idParameter, notFound string
	// id also orders the items, so that a page token outlives changes to the list.
	id      func(T) string
	tags    func(T) Tags
	filters filters[T]
	render  func(T) doc
	// maxPage is the largest MaxResults (1000 if zero). defaultPage applies without one; zero is no limit.
	maxPage, defaultPage int
	// unpaged marks a call that has no NextToken.
	unpaged bool
	// rendersTags says that render places the tags itself.
	rendersTags bool
	// hides, if set, leaves items out although their IDs are known.
	hides func(T) bool
}

// filters gives, for each filter name, an item's value or its []string of values.
type filters[T any] map[string]func(T) any

func (l listing[T]) describe(c *Cloud, r *request, items []T) (doc, error) {
	ids := r.Texts(l.idParameter)
	size := r.Int("MaxResults")
	switch limit := cmp.Or(l.maxPage, 1000); {
	case len(ids) > 0 && size > 0:
		return nil, fail("InvalidParameterCombination", "The parameter %s cannot be used with the parameter maxResults", l.idParameter)
	case size < 0 || size > limit:
		return nil, fail("InvalidParameterValue", "Value ( %d ) for parameter maxResults is invalid. Expecting a value no greater than %d.", size, limit)
	}
	items, err := l.byID(items, ids)
	if err != nil {
		return nil, err
	}
	if items, err = l.filter(r, items); err != nil {
		return nil, err
	}
	var next string
	if len(ids) == 0 && !l.unpaged {
		if items, next, err = page(c, items, l.id, r.Text("NextToken"), cmp.Or(size, l.defaultPage)); err != nil {
			return nil, err
		}
	}
	return doc{"nextToken": next, l.set: each(items, func(item T) doc {
		rendered := l.render(item)
		if l.tags != nil && !l.rendersTags && len(l.tags(item)) > 0 {
			rendered["tagSet"] = l.tags(item).ec2Docs()
		}
		return rendered
	})}, nil
}

// byID keeps the items asked for. One unknown ID fails the whole call.
func (l listing[T]) byID(items []T, ids []string) ([]T, error) {
	if len(ids) == 0 {
		return items, nil
	}
	missing := map[string]bool{}
	for _, id := range ids {
		missing[id] = true
	}
	var found []T
	for _, item := range items {
		if id := l.id(item); missing[id] {
			delete(missing, id)
			found = append(found, item)
		}
	}
	if len(missing) > 0 {
		return nil, unknownIDs(l.notFound, slices.Sorted(maps.Keys(missing))...)
	}
	return found, nil
}

func unknownIDs(code string, ids ...string) *wire.Error {
	noun := "ID"
	if code == instanceNotFound {
		noun = "instance ID"
	}
	if len(ids) == 1 {
		return fail(code, "The %s '%s' does not exist", noun, ids[0])
	}
	return fail(code, "The %ss '%s' do not exist", noun, strings.Join(ids, ", "))
}

func (l listing[T]) filter(r *request, items []T) ([]T, error) {
	items = slices.Clone(items)
	if l.hides != nil {
		items = slices.DeleteFunc(items, l.hides)
	}
	values := 0
	for _, filter := range r.List("Filter") {
		name, patterns := filter.Text("Name"), filter.Texts("Value")
		if values += len(patterns); values > maxFilterValues {
			return nil, fail("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		field := l.field(name)
		if field == nil {
			return nil, fail("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		items = slices.DeleteFunc(items, func(item T) bool { return !anyMatches(patterns, field(item)) })
	}
	return items, nil
}

func (l listing[T]) field(name string) func(T) any {
	key, isTag := strings.CutPrefix(name, "tag:")
	switch {
	case l.tags != nil && name == "tag-key":
		return func(item T) any { return slices.Collect(maps.Keys(l.tags(item))) }
	case l.tags != nil && isTag:
		return func(item T) any {
			if value, present := l.tags(item)[key]; present {
				return value
			}
			return []string{}
		}
	}
	return l.filters[name]
}

func anyMatches(patterns []string, field any) bool {
	values, isList := field.([]string)
	if !isList {
		values = []string{fmt.Sprint(field)}
	}
	for _, value := range values {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return wire.Match(pattern, value) }) {
			return true
		}
	}
	return false
}

// page sorts items by key and returns those after token, at most size of them unless size is zero.
func page[T any](c *Cloud, items []T, key func(T) string, token string, size int) (shown []T, next string, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	_, after, valid := strings.Cut(string(decoded), " ")
	if token != "" && (err != nil || !valid) {
		return nil, "", fail("InvalidPaginationToken", "The pagination token '%s' is invalid", token)
	}
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	items = items[sort.Search(len(items), func(i int) bool { return key(items[i]) > after }):]
	size = min(cmp.Or(size, len(items)), len(items))
	if c.faults.Paging && size > 0 {
		size -= c.random.IntN(size/2 + 1)
		if c.chance(0.25) {
			size = 0
		}
	}
	if size == len(items) {
		return items, "", nil
	}
	if size > 0 {
		after = key(items[size-1])
	}
	// The random part keeps the token after an empty page distinct: clients stop at a repeated one.
	return items[:size], base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%08x %s", c.random.Uint32(), after)), nil
}
