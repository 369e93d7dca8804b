; llc -mtriple=mips64el-linux-gnuabi64 -mcpu=mips64r6
; Reduced from PostgreSQL's float4_cmp_internal. A comparison gives all ones here, so its opposite takes a `not`.
define i32 @sorts_before_nan(float %a, float %b) {
  %b.is.nan = fcmp uno float %b, 0.0
  %a.is.number = fcmp ord float %a, 0.0
  %before = and i1 %a.is.number, %b.is.nan
  %order = sext i1 %before to i32
  ret i32 %order
}
