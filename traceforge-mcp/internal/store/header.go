package store

import (
	"fmt"
	"iter"
)

// Header is a trace's summary with the events that it points to: the one that
// opened the trace, its first prompt and the one that closed it. Each is nil if
// there is none, and is otherwise checked as by [Store.Records].
type Header struct {
	Summary
	Start, Prompt, End *Record
}

// Headers yields the header of each trace. Many share a transaction, since
// opening the file costs more than reading one.
func (s *Store) Headers(traces ...Summary) iter.Seq2[Header, error] {
	return func(yield func(Header, error) bool) {
		for rest := traces; len(rest) > 0; {
			headers, err := s.headerSlice(rest[:min(len(rest), firstSlice)])
			if err != nil {
				yield(Header{}, err)
				return
			}
			for _, h := range headers {
				if !yield(h, nil) {
					return
				}
			}
			rest = rest[len(headers):]
		}
	}
}

// headerSlice reads the header of at least the first of traces.
func (s *Store) headerSlice(traces []Summary) (headers []Header, err error) {
	var read []*Record
	err = s.view(func(t *tx) error {
		size := 0
		for _, trace := range traces {
			records := map[int64]*Record{} // one event may both open and close a trace
			for _, seq := range []int64{trace.StartSeq, trace.PromptSeq, trace.EndSeq} {
				if seq == 0 || records[seq] != nil {
					continue
				}
				if seq < 0 || seq > trace.LastSeq {
					return notFound("Event", fmt.Sprint(seq))
				}
				one, err := s.readSlice(t, trace, seq, seq)
				if err != nil {
					return err
				}
				records[seq], read, size = one[0], append(read, one[0]), size+one[0].size()
			}
			headers = append(headers, Header{trace, records[trace.StartSeq], records[trace.PromptSeq], records[trace.EndSeq]})
			if size >= maxSliceBytes {
				break
			}
		}
		return nil
	})
	for _, r := range read {
		r.openPayload()
	}
	return headers, err
}
