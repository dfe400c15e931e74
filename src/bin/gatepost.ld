/* Puts side by side the code that `gatepost token` and a hook go through. Left alone, it lies in about
   45 blocks of the file, and mapping those takes over a tenth of the command's time. A pattern that
   matches nothing does no harm. `valgrind --tool=callgrind --demangle=no` names what a command runs. */
SECTIONS {
  .text.frequent : {
    *(.text.main .text.*8gatepost4main* .text.*begin_short_backtrace*)
    *(.text.*gatepost_client3cli4main* .text.*gatepost_client3cli5token* .text.*gatepost_client3cli7session*)
    *(.text.*gatepost_client3cli6output* .text.*gatepost_client3cli7spinner*)
    *(.text.*gatepost_client5adopt5shell* .text.*Conventions*5facts*)
    *(.text.*gatepost_client3api5agent* .text.*gatepost_client3api4dial*)
    *(.text.*gatepost_client3api8exchange* .text.*gatepost_client3api6socket*)
    *(.text.*gatepost_proto6places* .text.*gatepost_proto4name* .text.*gatepost_proto..name*)
    *(.text.*gatepost_proto..token* .text.*gatepost_proto..secret*)
    *(.text._ZN4http* .text._ZN8httparse* .text._ZN5bytes* .text._ZN12interprocess*)
    *(.text._ZN3std2io* .text._ZN5alloc7raw_vec*)
    *(.text._ZN10serde_json2de* .text._ZN10serde_json4read* .text._ZN10serde_json3ser*)
    *(.text.*gatepost_client3cli4hook* .text.*gatepost_client4hook*)
  }
} INSERT BEFORE .text;
