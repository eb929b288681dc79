package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

const (
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 30 * time.Second
	// taskTimeout frees a worker from an API server that takes a request and never answers.
	taskTimeout = 2 * time.Minute
)

func retryLimiter[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](minRetryDelay, maxRetryDelay)
}

// work handles a queue's items until ctx ends. It never gives up on one that fails.
func work[T comparable](ctx context.Context, queue workqueue.TypedRateLimitingInterface[T], workers int, handle func(context.Context, T) error) {
	context.AfterFunc(ctx, queue.ShutDown)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for {
				item, shutDown := queue.Get()
				if shutDown {
					return
				}
				task, cancel := context.WithTimeout(ctx, taskTimeout)
				if handle(task, item) == nil {
					queue.Forget(item)
				} else {
					queue.AddRateLimited(item)
				}
				cancel()
				queue.Done(item)
			}
		})
	}
	wg.Wait()
}
