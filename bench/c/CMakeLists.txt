add_compile_definitions(_GNU_SOURCE)

add_executable(bench_wakeful files.c main.c server.c tasks.c threads.c)
target_link_libraries(bench_wakeful PRIVATE wakeful::wakeful Threads::Threads)

add_executable(bench_epoll epoll_server.c)
add_executable(bench_client client.c)

add_custom_target(bench DEPENDS bench_wakeful bench_epoll bench_client)
