// Package gorgonia tests kernels that a Go program launches with gorgonia.org/cu. The program's own
// launcher gets each case's operands as cu.DevicePtr, in guarded GPU memory.
//
// It is built only with -tags gorgonia, because gorgonia.org/cu links libcuda, needs the headers of
// CUDA 12 or earlier, and ends any process that starts without a GPU. No other package may import it.
package gorgonia
