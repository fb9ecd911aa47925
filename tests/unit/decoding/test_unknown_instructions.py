"""Instructions that are newer than the decoder."""

from hwcount.decoding.instruction import Clobber, Flow
from hwcount.decoding.x86_64_capstone import CapstoneX86_64


def test_an_unknown_vector_instruction_keeps_its_length_and_spoils_every_register():
    code = bytes.fromhex("62f56c48584c9801" + "c3")  # vaddph zmm1, zmm2, [rax+rbx*4+64]; ret
    decoder = CapstoneX86_64()
    scanned = decoder.scan(code, 0)
    assert (scanned.addresses, scanned.flows) == ([0, 8], [Flow.NEXT, Flow.STOP])
    assert set(decoder.lift(code, 0)) >= set(map(Clobber, decoder.registers))
