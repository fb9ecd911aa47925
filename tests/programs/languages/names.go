// Two goroutines share data in one of several ways. The first argument picks the way, and the
// second is the number of rounds.
package main

import (
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

var rounds int

func inTwoGoroutines(work func(number int)) {
	var group sync.WaitGroup
	for number := 0; number < 2; number++ {
		group.Add(1)
		go func(number int) {
			defer group.Done()
			work(number)
		}(number)
	}
	group.Wait()
}

type Lane struct {
	cars   int64
	trucks atomic.Int64
}

func structs() {
	lanes := make([]Lane, 2)
	inTwoGoroutines(func(number int) {
		for round := 0; round < rounds; round++ {
			lanes[number].trucks.Add(1)
		}
	})
}

type Bucket struct {
	lock    sync.Mutex
	entries int64
}

type Table struct {
	name    string
	buckets []*Bucket
}

//go:noinline
func (table *Table) Put(key int) {
	bucket := table.buckets[key]
	bucket.lock.Lock()
	bucket.entries++
	bucket.lock.Unlock()
}

func pointers() {
	backing := make([]Bucket, 2)
	table := &Table{"words", []*Bucket{&backing[0], &backing[1]}}
	inTwoGoroutines(func(number int) {
		for round := 0; round < rounds; round++ {
			table.Put(number)
		}
	})
}

type Traffic struct {
	sent     uint64
	received uint64
}

func (traffic *Traffic) Send() { atomic.AddUint64(&traffic.sent, 1) }

//go:noinline
func (traffic *Traffic) Receive() { atomic.AddUint64(&traffic.received, 1) }

func fields() {
	link := &Traffic{}
	inTwoGoroutines(func(number int) {
		for round := 0; round < rounds; round++ {
			if number == 0 {
				link.Send()
			} else {
				link.Receive()
			}
		}
	})
}

//go:noinline
func add(sums []int64, number int) {
	for round := 0; round < rounds; round++ {
		sums[number] += int64(round)
	}
}

func numbers() {
	sums := make([]int64, 2)
	inTwoGoroutines(func(number int) { add(sums, number) })
}

type Shelf struct {
	guard sync.RWMutex
	books int64
}

var shelves []Shelf

func global() {
	shelves = make([]Shelf, 2)
	inTwoGoroutines(func(number int) {
		for round := 0; round < rounds; round++ {
			shelves[number].guard.Lock()
			shelves[number].books++
			shelves[number].guard.Unlock()
		}
	})
}

func main() {
	rounds, _ = strconv.Atoi(os.Args[2])
	map[string]func(){
		"structs": structs, "pointers": pointers, "fields": fields, "numbers": numbers,
		"global": global,
	}[os.Args[1]]()
}
