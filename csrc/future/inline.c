/* The exported copies of the functions that <wakeful/inline.h> defines. */
#undef WK_NO_INLINE
#define WK__BODY
#include <wakeful/inline.h>
