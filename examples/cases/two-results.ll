; Two intrinsics of the example DSP that return a quotient and a remainder.
%pair = type { i16, i16 }

declare { i16, i16 } @llvm.dsp.divm.u16(i16, i16)
declare %pair @llvm.dsp.divm.any.pair(i16, i16)

define { i16, i16 } @two_results(i16 %a, i16 %b) {
  %r = call { i16, i16 } @llvm.dsp.divm.u16(i16 %a, i16 %b)
  ret { i16, i16 } %r
}

define %pair @any_type(i16 %a, i16 %b) {
  %r = call %pair @llvm.dsp.divm.any.pair(i16 %a, i16 %b)
  ret %pair %r
}
