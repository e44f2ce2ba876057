; RUN: llc -mcpu=gfx900 -opt-bisect-limit=4 -filetype=null < %s 2>&1 | FileCheck %s

; CHECK: BISECT: running pass (3) schedule on function (first)
; CHECK-NEXT: BISECT: running pass (4) loops on function (second)
; CHECK-NEXT: BISECT: NOT running pass (5) merge-loads on function (second)
define void @first() {
  ret void
}

define void @second() {
  ret void
}
