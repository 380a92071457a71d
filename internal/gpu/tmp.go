package gpu

import (
	"context"
	"errors"

	"github.com/offstride/offstride/internal/cxx"
	"github.com/offstride/offstride/internal/device"
)

func standalone(context.Context, device.Unit) (string, cxx.Inputs, error) {
	return "", cxx.Inputs{}, errors.ErrUnsupported
}
