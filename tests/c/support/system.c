#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char too_long[] = "the test ran past its time limit\n";

void skip_test(void **state) {
    (void)state;
    skip();
}

#ifdef _WIN32

#include <windows.h>

/* Windows gives out low numbers first, so a long gap means that no more follow. Asking for the
 * system's list of handles would be quicker, but it can crash Wine 8's server. */
long count_descriptors(void) {
    enum { STEP = 4, LONGEST_GAP = 16 };
    long count = 0;
    for (long number = STEP, gap = 0; gap < LONGEST_GAP; number += STEP) {
        gap = GetHandleInformation(LongToHandle(number), &(DWORD){0}) ? 0 : gap + 1;
        count += gap == 0 && GetFileType(LongToHandle(number)) != FILE_TYPE_UNKNOWN;
    }
    return count;
}

static void CALLBACK on_time_limit(void *data, BOOLEAN has_fired) {
    (void)data, (void)has_fired;
    fputs(too_long, stderr);
    fflush(NULL);
    TerminateProcess(GetCurrentProcess(), 1);
}

void set_time_limit(unsigned seconds) {
    static HANDLE timer;
    if (timer) {
        (void)DeleteTimerQueueTimer(NULL, timer, NULL);
        timer = NULL;
    }
    if (seconds > 0) {
        fflush(stdout);
        assert_true(CreateTimerQueueTimer(&timer, NULL, on_time_limit, NULL, seconds * 1000, 0, 0));
    }
}

#else

#include <dirent.h>
#include <signal.h>

long count_descriptors(void) {
    long count = 0;
    DIR *listing = opendir("/dev/fd");
    assert_non_null(listing);
    while (listing && readdir(listing)) {
        count++;
    }
    if (listing) {
        closedir(listing);
    }
    return count;
}

static void on_time_limit(int signal_number) {
    (void)signal_number;
    (void)!write(STDERR_FILENO, too_long, sizeof too_long - 1);
    abort();
}

void set_time_limit(unsigned seconds) {
    if (seconds > 0) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_time_limit}, NULL);
    }
    alarm(seconds);
}

#endif
