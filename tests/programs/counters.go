// Two goroutines count in neighbouring elements of a global array.
package main

import (
	"sync"
	"sync/atomic"
	"time"
)

type tally struct {
	hits int64
}

var tallies [2]tally

func main() {
	var running sync.WaitGroup
	end := time.Now().Add(500 * time.Millisecond)
	for id := range tallies {
		running.Add(1)
		go func(own *tally) {
			defer running.Done()
			for time.Now().Before(end) {
				for i := 0; i < 100000; i++ {
					atomic.AddInt64(&own.hits, 1)
				}
			}
		}(&tallies[id])
	}
	running.Wait()
}
