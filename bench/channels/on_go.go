// The concurrent workloads in Go. See on_skerry.py. Where Skerry uses interpreters that wait for each other, there
// are two forms: plain goroutines, as Go is written, and goroutines pinned to a thread each.
package main

import (
	"fmt"
	"os"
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

func startProducers(count, width int) (channels []chan int, sent int) {
	for range width {
		channel := make(chan int, 64)
		channels = append(channels, channel)
		go produce(channel, count/width)
	}
	return channels, count / width * width
}

func selectOver2(count int) (total int) {
	channels, sent := startProducers(count, 2)
	for range sent {
		select {
		case value := <-channels[0]:
			total += value
		case value := <-channels[1]:
			total += value
		}
	}
	return
}

func selectTheReadyOne(count int) (total int) {
	quiet, busy := make(chan int, 1), make(chan int, 1)
	for range count {
		busy <- 1
		select {
		case value := <-quiet:
			total += value
		case value := <-busy:
			total += value
		}
	}
	return
}

// Written out, because reflect.Select is far slower than the statement.
func selectOver16(count int) (total int) {
	channels, sent := startProducers(count, 16)
	for range sent {
		select {
		case value := <-channels[0]:
			total += value
		case value := <-channels[1]:
			total += value
		case value := <-channels[2]:
			total += value
		case value := <-channels[3]:
			total += value
		case value := <-channels[4]:
			total += value
		case value := <-channels[5]:
			total += value
		case value := <-channels[6]:
			total += value
		case value := <-channels[7]:
			total += value
		case value := <-channels[8]:
			total += value
		case value := <-channels[9]:
			total += value
		case value := <-channels[10]:
			total += value
		case value := <-channels[11]:
			total += value
		case value := <-channels[12]:
			total += value
		case value := <-channels[13]:
			total += value
		case value := <-channels[14]:
			total += value
		case value := <-channels[15]:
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
	case "round_trip_across", "round_trip_within":
		result = ring(1, count, false)
	case "round_trip_across_pinned":
		result = ring(1, count, true)
	case "ring_of_1000":
		result = ring(1000, count/1000, false)
	case "ring_of_1000_pinned":
		result = ring(1000, count/1000, true)
	case "stream_ints":
		result = stream(count, 1)
	case "many_to_many", "many_to_many_unordered":
		result = stream(count, 4)
	case "select_ready":
		result = selectTheReadyOne(count)
	case "select_2":
		result = selectOver2(count)
	case "select_16":
		result = selectOver16(count)
	default:
		fmt.Fprintln(os.Stderr, "no such workload:", os.Args[1])
		os.Exit(2)
	}
	fmt.Println(float64(time.Since(start).Nanoseconds())/float64(count), result)
}
