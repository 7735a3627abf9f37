//go:build linux

package allatonce

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	diskSize   = 1 << 30
	diskInodes = 1024
)

// A disk is an ext4 file system in an image file, mounted through a loop device. The image
// holds what the kernel has written back, and nothing that is only in its cache.
//
// Images lie on a tmpfs of their own, so that syncs and copies never wait for a real drive.
// All mounts are in the test's private namespace, and a loop device frees itself once it is
// unmounted, so nothing is left behind however the test ends.
type disk struct {
	images     string // where the tmpfs is mounted
	mountPoint string
	device     string // such as "loop3", or empty while the image is not mounted
}

func (d *disk) image() string { return filepath.Join(d.images, "disk") }

// newDisk makes and mounts an empty disk under dir.
func newDisk(dir string) (_ *disk, err error) {
	if !inPrivateNamespace {
		return nil, errors.New("the test may not have a mount namespace of its own, which takes root")
	}
	d := &disk{images: filepath.Join(dir, "images"), mountPoint: filepath.Join(dir, "disk")}
	if err := errors.Join(os.Mkdir(d.images, 0o700), os.Mkdir(d.mountPoint, 0o700)); err != nil {
		return nil, err
	}
	if err := unix.Mount("tmpfs", d.images, "tmpfs", 0, fmt.Sprint("size=", 2*diskSize)); err != nil {
		return nil, fmt.Errorf("mounting a tmpfs: %w", err)
	}
	// No blocks are kept for root, which the test is.
	format := exec.Command("mkfs.ext4", "-q", "-m", "0", "-b", "4096", "-N", fmt.Sprint(diskInodes), "-J", "size=8",
		"-E", "lazy_itable_init=0", d.image(), fmt.Sprint(diskSize>>10, "k"))
	if output, err := format.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("mkfs.ext4: %w: %s", err, output), d.close())
	}
	if err := d.mount(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *disk) mount() error {
	device, err := attachLoopDevice(d.image())
	if err != nil {
		return fmt.Errorf("attaching a loop device: %w", err)
	}
	defer device.Close()
	// With discard, freed blocks become holes in the image, which a power cut need not copy.
	if err := unix.Mount(device.Name(), d.mountPoint, "ext4", unix.MS_NOATIME, "discard"); err != nil {
		return fmt.Errorf("mounting %s: %w", device.Name(), err)
	}
	d.device = filepath.Base(device.Name())
	return nil
}

// unmount is lazy, since after a failure the database may still have files open.
func (d *disk) unmount() error {
	if d.device == "" {
		return nil
	}
	d.device = ""
	return unix.Unmount(d.mountPoint, unix.MNT_DETACH)
}

func (d *disk) close() error {
	return errors.Join(d.unmount(), unix.Unmount(d.images, unix.MNT_DETACH))
}

// attachLoopDevice returns a device that lasts while it is open or mounted.
func attachLoopDevice(path string) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	image, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		// EBUSY means that another process took the device first.
		if device.Close(); !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
}
