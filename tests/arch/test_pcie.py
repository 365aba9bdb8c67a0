import pytest

from baikal.arch import pcie, registers
from baikal.arch.config import ConfigError


def test_identity_is_parsed_as_hexadecimal():
    assert pcie.Identity.parse("device_id=0x10, revision=a") == pcie.Identity(device_id=16, revision=10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vendor_id=10de", "vendor_id=10de is NVIDIA's"),
        ("subsystem_vendor_id=0x10DE", "is NVIDIA's"),
        ("vendor_id=ffff", "no device is ready"),
        ("revision=100", "does not fit 8 bits"),
        ("device_id=}; exit", "device_id needs a hexadecimal number"),
        ("colour=1", "unknown PCI key 'colour'"),
    ],
)
def test_bad_identities_are_refused(text, message):
    with pytest.raises(ConfigError, match=message):
        pcie.Identity.parse(text)


def test_the_core_has_no_register_among_the_cards():
    assert max(register.words[-1] for register in registers.REGISTERS) < pcie.OWN_OFFSET
