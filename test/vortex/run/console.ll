; IR goes through llvmlite. In the 2020 dialect only thread 0 prints; in 2.x each thread has a slot.
; RUN: sed 's/CONSOLE/65536/; s/SLOT/0/' %s > %t.1.ll
; RUN: wavecheck run -mcpu=vortex1 %S/../Inputs/start1.s %t.1.ll | FileCheck %s --check-prefix=OLD --match-full-lines
; RUN: sed 's/CONSOLE/64/; s/SLOT/%%thread/' %s > %t.2.ll
; RUN: wavecheck run -mcpu=vortex2 %S/../Inputs/start2.s %t.2.ll --warps 1 --threads 2 | FileCheck %s --check-prefix=NEW

; OLD:      a
; OLD-NEXT: e
; OLD-NEXT: i
; OLD-NEXT: m

; NEW:      #0: a
; NEW-NEXT: #1: b

define void @main(i32 %thread) {
  %console = getelementptr i8, ptr inttoptr (i32 CONSOLE to ptr), i32 SLOT
  %number = trunc i32 %thread to i8
  %letter = add i8 %number, 97
  store volatile i8 %letter, ptr %console
  store volatile i8 10, ptr %console
  ret void
}
