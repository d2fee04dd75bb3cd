"""Runs in a pod on the guest, and uses the files that it was given as real programs do. Its argument is the step."""

import contextlib
import ctypes
import fcntl
import glob
import os
import signal
import struct
import sys

# From linux/usbdevice_fs.h, linux/hidraw.h and sound/asound.h.
USBDEVFS_SETCONFIGURATION = 0x80045505
USBDEVFS_CLAIMINTERFACE = 0x8004550F
USBDEVFS_IOCTL = 0xC0105512
USBDEVFS_RESET = 0x5514
USBDEVFS_DISCONNECT = 0x5516
HIDIOCGRAWINFO = 0x80084803
SNDRV_CTL_IOCTL_CARD_INFO = 0x81785501
SNDRV_PCM_IOCTL_PVERSION = 0x80044100


def opened(pattern):
    [path] = glob.glob(pattern)
    return os.open(path, os.O_RDWR)


def bus_file(vendor, product):
    """Found by the ids in its descriptor."""
    files = (os.open(path, os.O_RDWR) for path in glob.glob("/dev/bus/usb/*/*"))
    return next(file for file in files if struct.unpack_from("<HH", os.read(file, 18), 8) == (vendor, product))


def detach(file, interface=0):
    """What libusb_detach_kernel_driver does."""
    fcntl.ioctl(file, USBDEVFS_IOCTL, struct.pack("iiP", interface, USBDEVFS_DISCONNECT, 0))


def take_keyboard():
    _, vendor, product = struct.unpack("IHH", fcntl.ioctl(opened("/dev/hidraw*"), HIDIOCGRAWINFO, bytes(8)))
    detach(file := bus_file(vendor, product))
    fcntl.ioctl(file, USBDEVFS_CLAIMINTERFACE, ctypes.c_uint(0))
    print(f"claimed {vendor:04x}:{product:04x}", flush=True)
    signal.pause()


def use_disk_and_speaker():
    card = fcntl.ioctl(opened("/dev/snd/controlC*"), SNDRV_CTL_IOCTL_CARD_INFO, bytes(376))
    fcntl.ioctl(opened("/dev/snd/pcmC*p"), SNDRV_PCM_IOCTL_PVERSION, bytes(4))
    print(card[24:40].rstrip(b"\0").decode(), len(os.read(opened(sys.argv[2]), 512)))


def reset_and_unconfigure_speaker():
    fcntl.ioctl(file := bus_file(0x46F4, 0x0002), USBDEVFS_RESET)
    detach(file)
    with contextlib.suppress(OSError):  # The driver may have let go of its other interface already.
        detach(file, 1)
    fcntl.ioctl(file, USBDEVFS_SETCONFIGURATION, ctypes.c_int(-1))


globals()[sys.argv[1]]()
