// The concurrent workloads in Go. See on_skerry.py. Where Skerry uses interpreters that wait for each other, each
// goroutine is pinned to a thread of its own.
package main

import (
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"time"
)

func residentKiB() (resident float64) {
	var size float64
	text, _ := os.ReadFile("/proc/self/statm")
	fmt.Sscan(string(text), &size, &resident)
	return resident * float64(os.Getpagesize()) / 1024
}

func ring(size, laps int, pinned bool) (number int) {
	first := make(chan int)
	last := first
	for range size {
		source, target := last, make(chan int)
		last = target
		go func() {
			if pinned {
				runtime.LockOSThread()
			}
			for value := range source {
				target <- value + 1
			}
		}()
	}
	if pinned {
		runtime.LockOSThread()
	}
	for range laps {
		first <- number
		number = <-last
	}
	return
}

func produce(out chan int, count int) {
	for range count {
		out <- 1
	}
}

func stream(count, pairs int) (total int) {
	channel, sums := make(chan int, 1024), make(chan int)
	for range pairs {
		go produce(channel, count/pairs)
		go func() {
			sum := 0
			for range count / pairs {
				sum += <-channel
			}
			sums <- sum
		}()
	}
	for range pairs {
		total += <-sums
	}
	return
}

// Two channels get a select statement. More go through reflect.Select, as a number chosen at run time must.
func choose(count, width int) (total int) {
	channels, cases := make([]chan int, width), make([]reflect.SelectCase, width)
	for index := range channels {
		channels[index] = make(chan int, 64)
		cases[index] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channels[index])}
		go produce(channels[index], count/width)
	}
	for range count / width * width {
		if width > 2 {
			_, value, _ := reflect.Select(cases)
			total += int(value.Int())
			continue
		}
		select {
		case value := <-channels[0]:
			total += value
		case value := <-channels[1]:
			total += value
		}
	}
	return
}

func main() {
	count, _ := strconv.Atoi(os.Args[2])
	result, before, start := count, residentKiB(), time.Now()
	switch os.Args[1] {
	case "task_start":
		for range count {
			done := make(chan struct{})
			go func() { close(done) }()
			<-done
		}
	case "task_idle":
		ready, gate := make(chan int), make(chan int)
		for range count {
			go func() { ready <- 0; <-gate }()
			<-ready
		}
		fmt.Println((residentKiB()-before)/float64(count), count)
		return
	case "round_trip_across":
		result = ring(1, count, true)
	case "round_trip_within":
		result = ring(1, count, false)
	case "ring_of_1000":
		result = ring(1000, count/1000, true)
	case "stream_ints":
		result = stream(count, 1)
	case "many_to_many", "many_to_many_unordered":
		result = stream(count, 4)
	case "select_2":
		result = choose(count, 2)
	case "select_16":
		result = choose(count, 16)
	default:
		fmt.Fprintln(os.Stderr, "no such workload:", os.Args[1])
		os.Exit(2)
	}
	fmt.Println(float64(time.Since(start).Nanoseconds())/float64(count), result)
}
