// Package paged reads the AWS SDK's paginated lists.
package paged

import "context"

// Pager is any of the SDK's paginators.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// All collects the items of every page, any of which may be empty. It returns all or nothing, since part of a list
// would look like the whole.
func All[Page, Options, Item any](ctx context.Context, pager Pager[Page, Options], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pager.HasMorePages() {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}
