package scratch

import (
	"slices"
	"testing"
)

func TestSlicesStayApartWhileThePoolGrows(t *testing.T) {
	for _, p := range []*Pool[int]{{}, nil} {
		var taken [][]int
		for size := 1; size < 2*maxBytes/8; size *= 3 {
			list := p.Take(size)
			for i := range list {
				list[i] = size
			}
			taken = append(taken, list)
		}
		for _, list := range taken {
			if slices.Min(list) != len(list) || slices.Max(list) != len(list) || cap(list) != len(list) {
				t.Errorf("the slice of %d was overwritten, or can grow into the next", len(list))
			}
		}
	}
}

func TestReleasedMemoryIsUsedAgain(t *testing.T) {
	var p Pool[int]
	p.Take(3)
	mark := p.Mark()
	first := p.Take(5)
	first[0] = 7
	p.Release(mark)
	if second := p.Zeros(5); &second[0] != &first[0] || second[0] != 0 {
		t.Error("got other memory, or memory that is not zero")
	}
}

func TestForgottenMemoryPointsNowhere(t *testing.T) {
	var p Pool[*int]
	first := p.Take(2)
	first[1] = new(int)
	p.Forget()
	if second := p.Take(2); &second[0] != &first[0] || second[1] != nil {
		t.Error("got other memory, or memory that still holds a pointer")
	}
}
