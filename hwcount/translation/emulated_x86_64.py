"""What QEMU's plugin needs to know of an x86-64 instruction."""

import iced_x86 as iced

from hwcount.kernel.shared.count_kinds import Mix
from hwcount.kernel.shared.translated_code import AccessKind
from hwcount.kernel.shared.translator_channel import DecodedInstruction, Traits
from hwcount.translation.accesses import accesses_of
from hwcount.translation.mix import mix_of

_INFO = iced.InstructionInfoFactory()
_TRAITS = {AccessKind.STRING: Traits.STRING, AccessKind.GATHER: Traits.GATHER}


def decode(code: bytes) -> DecodedInstruction:
    decoder = iced.Decoder(64, code)
    decoded = decoder.decode()
    # QEMU ends a block before an instruction that crosses into the next page. An older one still
    # lists the bytes that it had read of it.
    if decoder.last_error == iced.DecoderError.NO_MORE_BYTES:
        return DecodedInstruction(Mix(instructions=0))
    if decoded.is_invalid:
        return DecodedInstruction(Mix(), traits=Traits.UNKNOWN)
    accesses = accesses_of(decoded, _INFO.info(decoded))
    ops = {access.op for access in accesses}
    traits = _TRAITS.get(accesses[0].kind, Traits.NONE) if accesses else Traits.NONE
    return DecodedInstruction(mix_of(decoded, accesses), ops.pop() if len(ops) == 1 else 0, traits)
