/* What the checks around each test need from the operating system. */
#ifndef TEST_SYSTEM_H
#define TEST_SYSTEM_H

/* Wraps the entry of a test that needs something that Windows or Wine lacks, and is skipped
 * there. */
#ifdef _WIN32
#define ON_WINDOWS 1
#define SCRATCH "C:/Windows/Temp"
#define NOT_ON_WINDOWS(lack, entry)                                                                \
    { #entry ": needs " lack, skip_test }
#else
#define ON_WINDOWS 0
#define SCRATCH "/tmp"
#define NOT_ON_WINDOWS(lack, entry) entry
#endif

void skip_test(void **state);

/* Open files, pipes and sockets. */
long count_descriptors(void);

/* Ends the process after that long. 0 takes the limit off. */
void set_time_limit(unsigned seconds);

#endif
