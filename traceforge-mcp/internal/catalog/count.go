package catalog

import "context"

// Count returns how many runs pass f. With an error, it returns how many it had counted.
func (s *Store) Count(ctx context.Context, f Filter) (n int64, err error) {
	for _, err := range s.every(ctx, f, rows) {
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}
