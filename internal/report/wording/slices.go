package wording

// Each maps items to a slice that is never nil, so that JSON shows [] and not null.
func Each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// GroupBy keeps the order in which the keys first appear.
func GroupBy[T any, Key comparable](items []T, keyOf func(T) Key) (groups [][]T) {
	index := map[Key]int{}
	for _, item := range items {
		i, seen := index[keyOf(item)]
		if !seen {
			i, index[keyOf(item)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
